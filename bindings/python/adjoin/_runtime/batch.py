"""One call that computes a batch of derivatives.

Each lane is a Call with shadows of its own, and all share the primals' mirror. Their lists of
leaves are merged on the way in, and split on the way out.
"""

import copy
from collections.abc import Sequence
from typing import Any

from adjoin._errors import ShadowError
from adjoin._runtime.call import Call, Recording, Shadows, add_gradients
from adjoin._runtime.plans import Mode, Plan, Wanted
from adjoin._runtime.structures import Zeros

Lanes = list[list[Any]]


def _merge(plan: Plan, lanes: Lanes) -> list[Any]:
    merged: list[Any] = []
    for (_, is_wide), column in zip(plan.slots[0], zip(*lanes, strict=True), strict=True):
        merged += column if is_wide else column[:1]
    return merged


def _split(plan: Plan, outputs: list[Any], width: int) -> Lanes:
    columns, start = [], 0
    for _, is_wide in plan.slots[1]:
        columns.append(outputs[start : start + width] if is_wide else [outputs[start]] * width)
        start += width if is_wide else 1
    return [[column[lane] for column in columns] for lane in range(width)]


class Batch:
    """Its methods are Call's, with a list in place of what each lane has its own of."""

    def __init__(self, call: Call, zeros: Sequence[Zeros]) -> None:
        _ = call._mirror  # Made now, so that the copies share it.
        self._lanes = [copy.copy(call) for _ in zeros]
        for lane, own in zip(self._lanes, zeros, strict=True):
            lane._leaves, lane.zeros = [], own

    def plan(self, mode: Mode, flags: int, wanted: Wanted, active_result: bool) -> Plan:
        return self._lanes[0]._plan(mode, flags, wanted, active_result, len(self._lanes))

    def _invoke(self, plan: Plan, seeds: Sequence[float] = ()) -> Lanes:
        containers = [key for lane in self._lanes for key in lane._shadows.containers()]
        if len(set(containers)) < len(containers):
            raise ShadowError("each lane of a batch needs shadows of its own: see adjoin.make_zero")
        leaves = _merge(plan, [[*lane._leaves, *seeds] for lane in self._lanes])
        return _split(plan, self._lanes[0]._invoke(plan, leaves), len(self._lanes))

    def forward(
        self, flags: int, wanted: Wanted, shadows: list[Shadows], active_result: bool
    ) -> tuple[Any, list[Any], Any]:
        plan = self.plan(Mode.FORWARD, flags, wanted, active_result)
        for lane, own in zip(self._lanes, shadows, strict=True):
            lane._spread(plan, own)
        outcomes = [
            lane._after_forward(plan, outputs, own, active_result)
            for lane, outputs, own in zip(self._lanes, self._invoke(plan), shadows, strict=True)
        ]
        return outcomes[0][0], [tangent for _, tangent, _ in outcomes], outcomes[0][2]

    def reverse(
        self, flags: int, wanted: Wanted, shadows: list[Shadows], seeded: bool
    ) -> tuple[Any, Any]:
        plan = self.plan(Mode.REVERSE, flags, wanted, seeded)
        entry = []
        for lane, own in zip(self._lanes, shadows, strict=True):
            lane._spread(plan, own)
            entry += lane._shadows.snapshot()
        outputs = self._invoke(plan, [1.0] if seeded and plan.outputs else [])
        for moment in entry:
            moment.pull()
        for own, leaves in zip(shadows, outputs, strict=True):
            add_gradients(plan, own, leaves[len(plan.outputs) :])
        return self._lanes[0]._results(outputs[0])

    def augmented(
        self, flags: int, wanted: Wanted, shadows: list[Shadows], active_result: bool
    ) -> list[Recording]:
        """They share one tape, so only this module's `pull_back` can use them."""
        plan = self.plan(Mode.AUGMENTED, flags, wanted, active_result)
        plans = plan, self.plan(Mode.PULLBACK, flags, wanted, active_result)
        pairs = list(zip(self._lanes, shadows, strict=True))
        entries = [lane._before_augmented(plan, own) for lane, own in pairs]
        return [
            lane._after_augmented(plans, outputs, entry, own, active_result)
            for (lane, own), outputs, entry in zip(pairs, self._invoke(plan), entries, strict=True)
        ]


def pull_back(
    recordings: list[Recording], seeds: Sequence[Any], shadows: list[Shadows], retain: bool
) -> None:
    """As Recording.pull_back."""
    call, plan = recordings[0].check_unspent(), recordings[0]._plan
    lanes = [
        [*each.check_unspent()._leaves, *each._push(seed), each._tape]
        for each, seed in zip(recordings, seeds, strict=True)
    ]
    try:
        outputs = call.run_pullback(plan, _merge(plan, lanes), retain)
        for each in recordings:
            for moment in each._entry:
                moment.pull()
    finally:
        for each in [] if retain else recordings:
            each._call = each._tape = None
    for own, gradients in zip(shadows, _split(plan, outputs, len(lanes)), strict=True):
        add_gradients(plan, own, gradients)
