"""Every stated limit. docs/limits.md gives them to users."""

BODY_BYTES = 4 * 1024 * 1024
JSON_DEPTH = 32
JSON_VALUES = 250_000
ARGUMENT_BYTES = 3 * 1024 * 1024  # one call's arguments and carried content, as JSON
PREVIEW_CHARS = 1536 * 1024
SEALED_SECONDS = 24 * 3600  # for an agent to fetch a credential that only Pratique has
DEFINITION_BYTES = 256 * 1024
DEFAULT_STEPS = 500_000  # to fill in one call's defaults: schemas visited, and characters added
DEFAULT_DEPTH = 4  # to which a default gets defaults of its own
SOURCE_CHARS = 1_000_000
SOURCES_PER_REPORT = 100
MARKS_PER_REQUEST = 1_000
MARK_CHARS = 128
REPEATED_REQUEST_SECONDS = 600  # after its call has ended, a chat's first request starts a new chat
URI_CHARS = 4096
RENDER_CHARS = 200_000
NAME_CHARS = 128
REASON_CHARS = 2000
USER_CHARS = 255
TASK_CHARS = 20_000
METADATA_BYTES = 4096  # of a run, as JSON
IDEMPOTENCY_KEY_CHARS = 255
REQUESTS_PER_MINUTE = 120_000  # of one key, unless the key or the install says otherwise
MAX_REQUESTS_PER_MINUTE = 100_000_000

CALLS_PER_BATCH = 128
STORE_ITEMS_PER_CALL = 16  # a call that names more counts as using the whole store
QUEUED_CALLS_PER_RUN = 25  # shared with its child runs and continuations
RUN_DEPTH = 8
BUDGET_ITEMS_PER_CALL = 100  # values of a budget's `by` argument; more are unreadable
BACKDATED_CALLS = 10_000  # a tenant's latest successes, searched when a prerequisite is added
ROWS_PER_LIMIT = 20  # argument rules, budgets or prerequisites in one label
LIVE_CHILD_RUNS = 100
TYPED_URLS_PER_MESSAGE = 200
TOOLS_PER_TENANT = 2000
LABEL_FILE_BYTES = 3 * 1024 * 1024  # a policy file or a case file
AGENTS_PER_FILE = 1000

AUDIENCES = 500
AUDIENCE_MEMBERS = 100_000  # entries of one audience, named or reported
USER_ADDRESSES = 20
RECIPIENT_CHARS = 10_000  # of one text that lists recipients; the parser is slow on more

PLANS_PER_RUN = 100
STANDING_PLANS = 500
PLAN_BYTES = 64 * 1024  # a plan's rules, and a run's plan values, as JSON
PLAN_USES = 1000
COMMAND_CHARS = 10_000  # of a shell command that the condition `runs` reads
PLAN_SECONDS = 3600  # unless the plan says otherwise
MAX_PLAN_SECONDS = 30 * 24 * 3600
# Unless a grant says otherwise. They last a day's chat with one correspondent in every other turn.
GRANT_USES = 100
GRANT_SECONDS = 24 * 3600
LIVE_GRANTS = 100  # in one conversation
OFFERED_CALLS = 10  # the waiting calls that a proposed grant settles
RECENT_VERDICTS = 50  # rejections, and approvals, of a tool that say which recipients are barred
RECENT_EXPOSURES = 200  # among which a user's message can name a rejected recipient
READER_VALUES = 1000  # values in a reader's answer, and handles in one request
HANDLE_CHARS = 20_000

PASSAGE_CHARS = 4000  # also one claim of a summary
PROCEDURE_CHARS = 20_000
VALUE_CHARS = 500
LOCATED_SOURCES = 200  # searched for a passage that names no source
ABOUT_CHARS = 200
FACT_QUESTIONS = 10  # corrections of facts, and forgettings, that wait for one user
NEAREST_FACTS = 5
ATTRIBUTE_VALUES = 200
SCOPE_PARTS = 8  # tags of a scope, and conditions of a preference
CLAIMS_PER_SUMMARY = 50
PARENTS_PER_CLAIM = 20
BASES_PER_SUMMARY = 1000  # the records beneath it, through any depth of summaries
SUMMARY_CHARS = 100_000  # with the caveats that the server attaches
HELD_RECORDS_PER_RUN = 25
QUERY_CHARS = 2000
RECALL_RECORDS = 100
RECALL_CANDIDATES = 20_000  # matches that one recall looks through for eligible ones
LINEAGE_STEPS = 100_000  # of one walk, while a quarantine propagates
PREVIEW_NODES = 10_000  # sources, records and runs; past either, a preview is a lower bound
PREVIEW_LEVELS = 200
DISTINCTIVE_CHARS = 40  # a shorter text may well turn up elsewhere by chance
TELLING_CHARS = 16  # as DISTINCTIVE_CHARS, for a source or record that staff have named as poison
REVALIDATED_RECORDS = 1000  # named in one request
GLANCE_ROWS = 500  # rows of each kind that a case's page counts, unless asked for all
REPORT_ROWS = 10_000  # in each list of a case's report
SNAPSHOT_BYTES = 1024 * 1024
MATERIAL_CHARS = 2_000_000  # of sources, in one page of a rebuilt context

IMPORT_BYTES = 32 * 1024 * 1024
IMPORT_MEMORIES = 100_000
GRAPH_NODES = 250  # in one step of a lineage graph
RANKED_RECORDS = 2000  # best matches of a search in the console

IMAGE_BYTES = 5 * 1024 * 1024
IMAGE_PIXELS = 40_000_000
IMAGE_SECONDS = 10  # for the whole fetch, redirects included
IMAGE_REDIRECTS = 3
IMAGE_GRANT_SECONDS = 120

SEND_SECONDS = 20  # for a whole send, unless its connector says otherwise
MAX_SEND_SECONDS = 600
SENDS_PER_CONNECTOR = 4  # at once, in each worker
SECRET_CHARS = 1024
MAIL_RECIPIENTS = 100
SUBJECT_CHARS = 500
WEBHOOK_ANSWER_BYTES = 256 * 1024

CASE_STEPS = 200  # earlier steps in one test of a policy
REPLAY_DAYS = 30
REPLAY_ROWS = 5000  # of calls, of runs and of declared plans
REPLAY_CHARS = 20_000_000  # of their arguments, values and rules, each
INSIGHT_CALLS = 100_000
SUGGESTION_CALLS = 2000  # approved calls searched for suggestions, and as many refused ones
SUGGESTION_CHARS = 10_000  # of one call's arguments
ORDER_CALLS = 200  # searched for a step that could have come before the run was tainted

REVIEW_GROUPS = 100
LINK_SECONDS = 24 * 3600
LINK_REQUESTS_PER_MINUTE = 60
RESERVATION_SECONDS = 600
CHANNELS = 100
EVENT_SCAN_ROWS = 10_000  # of the audit log, in one read of the feed
NOTIFY_GATHER_SECONDS = 10  # to wait for the rest of a burst
NOTIFY_GAP_SECONDS = 60
NOTIFY_RETRY_SECONDS = 900
FINDING_SPANS = 100  # of one detector in one source
CLASSIFIER_SECONDS = 30

CARD_VALUES = 200  # an argument with more parts is shown whole, as JSON
EDIT_FIELDS = 1000
EVIDENCE_SOURCES = 500  # that a card searches for the values of a call
EVIDENCE_CHARS = 2_000_000
QUEUE_EVIDENCE_CHARS = 10_000_000  # searched for the recipients on one page of the queue
EVIDENCE_SEARCHES = 100

CASE_FILE_BYTES = 1024 * 1024
RETENTION_DAYS = 36_500
PAGE_SIZE = 50
MAX_PAGE_SIZE = 200
IDEMPOTENCY_DAYS = 90  # longer than a call can wait, so a resumed run finds its calls
