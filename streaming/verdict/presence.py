"""How much of a call showed the caller's face."""

import math
from dataclasses import dataclass, replace

from streaming.events import Hint, Step
from streaming.hints import HintCode

MAX_GLANCE_SECONDS = 5.0  # a call that ends on a longer absence did not end with the caller
MAX_BRIEF_SECONDS = 12.0  # enough to show a document. After more, it could be anyone
# One longer absence is borne only by a call that dwarfs it.
MAX_ABSENCE_SHARE = 0.2
MAX_ABSENCE_SECONDS = 60.0
MAX_UNSEEN_SHARE = 0.5


@dataclass(frozen=True)
class Presence:
    end: float = 0.0
    last_seen: float = 0.0
    unseen: float = 0.0
    absence: float = 0.0  # the one that the last step continued or ended
    longest_absence: float = 0.0
    # In a meeting, the figures above begin when a face is first followed.
    waited: float | None = None  # until then
    was_clicked: bool = False

    def after(self, step: Step) -> "Presence":
        """A gap between steps counts as unseen."""
        end = step.window.end
        chosen_by = step.faces.chosen_by if step.faces else None
        if chosen_by and self.waited is None:
            start = max(self.end, end - 1)
            return Presence(end=start, last_seen=start, waited=start).after(step)
        is_seen = not isinstance(step, Hint) or step.owner_in_view
        unseen_until = max(self.end, end - 1) if is_seen else end
        absence = unseen_until - self.last_seen
        if isinstance(step, Hint) and step.code == HintCode.FACE_CHANGED:
            absence = math.inf  # whoever was seen before is gone for good
        return replace(
            self,
            end=end,
            last_seen=end if is_seen else self.last_seen,
            unseen=self.unseen + unseen_until - self.end,
            absence=absence,
            longest_absence=max(self.longest_absence, absence),
            was_clicked=self.was_clicked or chosen_by == "agent",
        )

    @property
    def covers_the_call(self) -> bool:
        """A meeting's check begins where an agent says so. Else anyone may have spoken before."""
        waited = self.waited or 0.0
        missed = 0.0 if self.was_clicked else waited
        length = self.end - waited + missed
        borne = max(MAX_BRIEF_SECONDS, min(MAX_ABSENCE_SHARE * length, MAX_ABSENCE_SECONDS))
        return (
            self.unseen + missed <= MAX_UNSEEN_SHARE * length
            and max(self.longest_absence, missed) <= borne
            and self.end - self.last_seen <= MAX_GLANCE_SECONDS
        )
