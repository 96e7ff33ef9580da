"""Choosing which of a transcript's answers `followup` checks, and caching its corrections."""

from collections.abc import Sequence

from pratique_client.adapters import followup
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Transcript
from pratique_client.outcomes import Outcome


class Corrections:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._found: dict[tuple[str, str | None], Outcome | None] = {}  # by call and answer

    async def of(self, answers: Sequence[tuple[ProposedCall, str | None]]) -> list[Outcome | None]:
        """For each call and its answer, if any, return what to tell the model instead."""
        transcript, run = self._transcript, self._transcript.run
        given = [proposed.answer(text) for proposed, text in answers if text is not None]
        notes = await transcript.notes_on(given)
        candidates, unsettled = [], []
        for proposed, text in answers:
            note = None if text is None else notes.get(proposed.answer(text).key)
            is_final = note == ""
            if not is_final and (proposed.key, text) not in self._found:
                candidates.append((proposed, text))
                unsettled.append(followup.UnsettledCall(proposed.key, run.id, text, note or ""))
        found = await run.session.driver.arun(followup.corrections(run.session, run.id, unsettled))
        for (proposed, text), outcome in zip(candidates, found, strict=True):
            self._found[proposed.key, text] = outcome
            if outcome:  # the new answer is the run's own, and must not count as history
                key = proposed.answer(outcome.text).key
                await transcript.mark({key: followup.provisional_note(outcome)})
        return [self._found.get((proposed.key, text)) for proposed, text in answers]

    def forget(self) -> None:
        """Clear the cache. Checking each answer once per run of the framework is enough."""
        self._found.clear()
