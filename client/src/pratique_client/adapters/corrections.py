"""Which answers in a marked transcript `followup` must look into, and what it found."""

from __future__ import annotations

from collections.abc import Sequence

from pratique_client.adapters import followup
from pratique_client.adapters.asking import Asked
from pratique_client.adapters.transcript import Transcript
from pratique_client.models import Outcome


class Corrections:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._found: dict[tuple[str, str | None], Outcome | None] = {}  # by call and answer

    async def of(self, answers: Sequence[tuple[Asked, str | None]]) -> list[Outcome | None]:
        """For each call and its answer, if any, return what to tell the model instead."""
        transcript, run = self._transcript, self._transcript.run
        given = [asked.answer(text) for asked, text in answers if text is not None]
        notes = await transcript.notes_on(given)
        doubted, doubts = [], []
        for asked, text in answers:
            note = None if text is None else notes.get(asked.answer(text).key)
            is_final = note == ""
            if not is_final and (asked.key, text) not in self._found:
                doubted.append((asked, text))
                doubts.append(followup.Doubt(asked.key, run.id, text, note or ""))
        found = await run.session.driver.arun(followup.corrections(run.session, run.id, doubts))
        for (asked, text), outcome in zip(doubted, found, strict=True):
            self._found[asked.key, text] = outcome
            if outcome:  # the new answer is the run's own, and must not count as history
                await transcript.mark({asked.answer(outcome.text).key: followup.note_on(outcome)})
        return [self._found.get((asked.key, text)) for asked, text in answers]

    def forget(self) -> None:
        """Have the service asked again. Once for each run of the framework is enough."""
        self._found.clear()
