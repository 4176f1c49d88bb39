"""Liveness analysis: at each site, the collision latches that may be read before the next CXCLR.

Translated code computes no other latches. The analysis need not be sound, since the game may jump
to unprofiled code: an omitted latch is removed from `valid_latches`, and reading it fails a guard,
which deoptimises the step.
"""

from collections import defaultdict

from mctslab.games.atari.console.dataflow import get_pointer_latches, get_used_latches
from mctslab.games.atari.console.disassembly import Disassembly
from mctslab.games.atari.console.machine import ALL_LATCHES
from mctslab.games.atari.console.tia import CXCLR


def compute_live_latches(disassembly: Disassembly) -> dict[int, int]:
    instructions = disassembly.instructions
    if disassembly.cartridge.rules.blind:
        return dict.fromkeys(instructions, get_pointer_latches(disassembly))
    if disassembly.profile.step_counts[True] < disassembly.profile.step_counts[False]:
        # Most steps have no CXCLR. Deoptimisation replays from the last one, which would be slow.
        return dict.fromkeys(instructions, ALL_LATCHES)

    names = {site: instruction.opcode.name for site, instruction in instructions.items()}
    calls = {site: instructions[site].next_site for site, name in names.items() if name == "JSR"}
    successors = {site: set(counts) for site, counts in disassembly.profile.successors.items()}
    for site, instruction in instructions.items():
        targets = disassembly.get_static_successors(instruction) or successors.get(site)
        may_clear = CXCLR in disassembly.get_written_ports(site)
        always_clears = may_clear and instruction.address is not None
        successors[site] = set() if always_clears else set(targets or calls.values())

    # First within subroutines, then across calls, so that a shared subroutine does not propagate
    # liveness from one caller to another.
    reads = {site: get_used_latches(disassembly, instructions[site]) for site in instructions}
    returns: dict[int, set[int]] = {site: set() for site, name in names.items() if name == "RTS"}
    intraprocedural = _propagate_backward(reads, successors | returns)
    call_edges = {site: {return_site} for site, return_site in calls.items()}
    return _propagate_backward(intraprocedural, successors | call_edges)


def _propagate_backward(latches: dict[int, int], successors: dict[int, set[int]]) -> dict[int, int]:
    """Return, for each site, the union of `latches` over all sites reachable from it."""
    predecessors = defaultdict(list)
    for site, targets in successors.items():
        for successor in targets:
            predecessors[successor].append(site)
    live, worklist = defaultdict(int, latches), [site for site, mask in latches.items() if mask]
    while worklist:
        site = worklist.pop()
        for predecessor in predecessors[site]:
            if live[site] & ~live[predecessor]:
                live[predecessor] |= live[site]
                worklist.append(predecessor)
    return live
