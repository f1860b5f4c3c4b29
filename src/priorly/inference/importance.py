"""Adaptive importance sampling: E f = Σ w f(z) / Σ w, with w = posterior(z) / proposal(z).

The proposal starts from Laplace's fit, and is refitted to pilot runs. The draws are quasi-random, in independent
batches whose scatter gives the errors. The Pareto k of the weights says whether they can be trusted.
"""

import math

import numpy as np
from scipy import special

from priorly.algebra.expression import head, walk
from priorly.algebra.operations import OPERATIONS
from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.inference.drawn_tails import DrawnTails
from priorly.inference.draws import BATCHES, Draws
from priorly.inference.groups import GroupRule, integrable_groups
from priorly.inference.log_density import LogDensity, sampled_density
from priorly.inference.modes import modes_note, sampled_modes
from priorly.inference.points import Part
from priorly.inference.proposal import Proposal
from priorly.inference.propriety import refuse_exact_fit
from priorly.inference.structure import FEW_EFFECTS, has_linked_funnel, linked_steps, may_have_rival_modes
from priorly.inference.work import SECOND, Deferred, work_per_point
from priorly.model.cells import take_points
from priorly.model.graph import names_in
from priorly.model.process import Process
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.pareto import FINITE_VARIANCE_K, MAX_K, smoothed_weights, tail_shape
from priorly.numerics.quasi_random import shifted_lattices
from priorly.numerics.threads import sharing_the_cores
from priorly.progress import Stage, stage
from priorly.wording import listing

MAX_COORDINATES = 100
WANTED_ESS, _LEAST_WANTED_ESS, _ENOUGH = 5_000, 1_400, 0.8
"""The second holds where many groups make each draw costly. The share of either that has to be reached."""
_PER_NUMBER, _PER_STEP, _PER_GROUP = 2.5, 4.5, 600
"""The work of a number of the density; what one in an exact step takes beyond that; and a group's integral."""
_SLOW_SEARCH = 4 * SECOND
_HESSIANS, _OF_CHAINS, _QUICK = 40, 200_000, 1.5 * SECOND
"""Those of a search; the work of Markov chains for each number of the density; and work that is not worth saving."""
_PER_SPECIAL_FUNCTION, _PER_SCANNED = 2, 3.5
"""Measured factors: for a log-gamma or a tail area in each row, and for groups whose modes have to be sought."""
MAX_DRAWS = 120_000
MAX_WORK = 5e10
"""Draws times the numbers computed for each."""
MAX_KEPT = 100_000_000
_CHEAP_WORK, _MOST_CHEAP_DRAWS = 0.2 * SECOND, 20_000
"""Draws beyond the wanted ESS are made for the digits that they bring, while they cost less than starting Python."""
_TO_SUMMARISE = 500, 3_000
"""The work for one draw of an unknown that stays, and of one that was integrated out."""
_PER_COMPONENT = 30
"""The work of the proposal's density, or of refitting it, for each t in it."""
_LEAST_PILOT, _MOST_PILOT, _PILOT_WORK = 1_200, 4_000, 0.02 * SECOND
_PILOTS, _ADAPTING_WORK = 10, 0.5 * SECOND
"""At most, and the work up to which a proposal that would serve is adapted. Twice both may spare a run of NUTS."""
_GOOD, _SERVICEABLE, _HOPELESS = 0.7, 0.2, 0.01
"""Ratios of the ESS to the draws."""
_PROGRESS = 1.05
"""A pilot whose ratio is not this many times the best so far differs from it by chance."""
_DOMINANT = 25
"""A draw that adds as much to the variances as this many at the mean shows a tail that the proposal lacks."""
_MOST_FOR_CLUSTERS = 12
"""Coordinates. In more, a pilot's heaviest draws are too few to place a cluster."""
_K_IS_SETTLED = 30_000
"""Draws, beyond which a large Pareto k is no accident."""
_REFITS = 3
"""To a whole run that lacks only a thin tail, which no pilot was large enough to show."""
_RULES = (GroupRule(3, iterations=0), *map(GroupRule, (3, 5, 7, 10, 15, 22, 33)))
_COSTLY = 10_000
"""The numbers computed for a draw, from which it is worth trying to do without a fit for each group."""


@sharing_the_cores()
def solve(collapsed: Collapsed, rng: np.random.Generator, budgeted: bool = False) -> Part:
    """If it is `budgeted`, a multilevel model that Markov chains would sample sooner is deferred."""
    density = sampled_density(collapsed, integrated := integrable_groups(collapsed))
    names, size = listing(list(dict.fromkeys(density.names)), 6), density.space.size
    width = sum(collapsed.parameters[name].size for name in collapsed.free)
    each = _PER_NUMBER * density.cost + (_PER_GROUP * density.groups.size if density.groups else 0)
    each += _PER_STEP * min(sum(step.cells for step in collapsed.steps), collapsed.cells)
    grouped = any(parameter.size > 1 for parameter in collapsed.parameters.values())
    wanted = _LEAST_WANTED_ESS if grouped and WANTED_ESS * each > _QUICK else WANTED_ESS
    most = min(MAX_DRAWS, MAX_WORK / density.cost, MAX_KEPT / width)
    if size > MAX_COORDINATES or most < max(1.2 * wanted, size**2):
        raise Declined(f"importance sampling over {width:,} unknowns ({names}) and these rows would take too long")
    if budgeted:
        _give_way_to_chains(density, wanted * each, f"importance sampling over {width:,} unknowns ({names})")
    with stage("searching for modes"):
        modes = sampled_modes(collapsed, integrated)
    if not (np.isfinite(modes.log_mass[0]) and np.linalg.norm(modes.basis, axis=2).all()):
        raise Declined(f"the posterior of {names} has no mode with a width, which importance sampling needs")
    with stage("importance sampling") as progress:
        sample = _adapted(density, Proposal.around(modes, density), rng)
        sample.extend_to(wanted, most, progress)
        for _ in range(_REFITS * (size <= _MOST_FOR_CLUSTERS)):
            if sample.k < MAX_K or sample.ess < wanted:
                break
            sample = sample.afresh(sample.logs.size, sample.proposal.adapted(sample.z, sample.logs, grow=True))
            sample.extend_to(wanted, most, progress)
    refuse_exact_fit(collapsed, sample.values, sample.weights)
    if not (sample.k < MAX_K and sample.ess > _ENOUGH * wanted):
        raise Declined(
            f"the posterior of {names} is too far from Normal for importance sampling (Pareto k {sample.k:.2f}, "
            f"and an ESS of {sample.ess:,.0f} from {sample.logs.size:,} draws)"
        )
    part = sample.part(modes_note(density, modes))
    density.refuse_missed_mass(part.log_evidence)
    return part


def _give_way_to_chains(density: LogDensity, work: float, subject: str) -> None:
    """For now, to those about a working model; or for good, if there are many effects and even the search is slow."""
    collapsed, search = density.whole, _HESSIANS * _PER_NUMBER * density.hessian_cost
    effects = sum(collapsed.parameters[name].size > 1 for name in density.names)
    reason = f"{subject} would take longer than Markov chains"
    if (effects > FEW_EFFECTS and search > _SLOW_SEARCH) or linked_steps(collapsed) > FEW_EFFECTS:
        raise Declined(reason)
    if not (effects or density.groups):
        return
    # The cost of a row is the same for the chains, so it only decides whether either takes long enough to matter.
    slower, total = work + search > _OF_CHAINS * collapsed.cells, (work + search) * _cost_of_a_row(density)
    drawn = {name for name in density.names if collapsed.parameters[name].size > 1}
    in_a_funnel = any(drawn & {*own.defines} and names_in(own.law.expressions) for own in collapsed.factors)
    if density.groups and ((slower and total > _SLOW_SEARCH) or in_a_funnel):
        raise Deferred(reason)
    if has_linked_funnel(collapsed) or any(isinstance(collapsed.prior(name).law, Process) for name in drawn):
        raise Deferred(reason)
    effects += sum(
        collapsed.parameters[name].size for step in collapsed.steps if drawn & {*step.given} for name in step.names
    )
    if (effects > FEW_EFFECTS or (slower and total > _QUICK)) and not may_have_rival_modes(collapsed):
        raise Deferred(reason)


def _cost_of_a_row(density: LogDensity) -> float:
    """Beside that of a logistic regression."""
    grouped = {name for name, parameter in density.whole.parameters.items() if parameter.size > 1}
    nodes = {node for factor in density.whole.factors if factor.observed for node in walk(factor.log_density)}
    heads = [head(node) for node in nodes if not grouped.isdisjoint(names_in([node]))]
    special_functions = sum(own == "gammaln" or (bool(own) and own not in OPERATIONS) for own in heads)
    scanned = bool(density.groups) and not (density.groups and density.groups.concave)
    return (1 + _PER_SPECIAL_FUNCTION * special_functions) * (_PER_SCANNED if scanned else 1)


class _Sample:
    """Draws from one proposal, batch after batch, with the log of each one's weight."""

    def __init__(
        self, density: LogDensity, proposal: Proposal, rule: GroupRule, count: float, rng: np.random.Generator
    ) -> None:
        self.density, self.proposal, self._rule, self._rng = density, proposal, rule, rng
        self.z, self.logs = np.zeros((0, density.space.size)), np.zeros(0)
        self.values = {name: np.zeros((0, density.whole.parameters[name].size)) for name in density.whole.free}
        self.extend(count)

    def afresh(self, count: float, proposal: Proposal | None = None) -> "_Sample":
        return _Sample(self.density, proposal or self.proposal, self._rule, count, self._rng)

    def extend(self, count: float) -> None:
        space = self.density.space
        uniforms = shifted_lattices(BATCHES, math.ceil(count / BATCHES), space.size + 2, self._rng)
        z = self.proposal.transform(uniforms.reshape(-1, space.size + 2))
        logs, values = self.density.evaluate(z, space.non_centred, self._rng, self._rule)
        self.density.whole.refuse_infinite(logs)
        self.z, self.logs = _joined(self.z, z), _joined(self.logs, logs - self.proposal.log_density(z))
        self.values = {name: _joined(old, values[name]) for name, old in self.values.items()}
        if not np.isfinite(self.logs).any():
            raise Declined("no draw of importance sampling was possible")
        plain, (smoothed, self.k) = special.softmax(self.logs), smoothed_weights(self.logs)
        if FINITE_VARIANCE_K <= self.k < np.inf:  # A few weights that stand out, but are bounded, mislead the fit.
            self.k = tail_shape(plain)
        # Smoothing has a bias that quasi-random draws would show. Nor must it hide a draw that outweighs hundreds.
        self.weights = plain if self.k < FINITE_VARIANCE_K else smoothed
        self.ess = 1 / max(float(own @ own) for own in (plain, smoothed))
        self.efficiency = self.ess / self.logs.size

    def extend_to(self, wanted: float, most: float, progress: Stage) -> None:
        """Until it has that ESS and a Pareto k that can be trusted, or plainly will not within the `most` draws."""
        while self.ess < wanted or self.k >= MAX_K:
            progress.done, count = min(self.ess / wanted, 1), self.logs.size
            needed = max(1.03 * wanted / self.efficiency, 2 * count * (self.ess >= wanted))
            if count + BATCHES > most or needed > 1.5 * most or (self.k >= MAX_K and count > _K_IS_SETTLED):
                return
            self.extend(min(needed, most, 8 * count) - count)

    @property
    @quiet
    def leverage(self) -> Floats:
        """By draw, how much more it counts towards the variances than one at the mean."""
        squares = np.square(self.z - self.weights @ self.z)
        return np.asarray(1 + (squares / np.maximum(self.weights @ squares, 1e-300)).mean(axis=1))

    @property
    @quiet
    def covers_tails(self) -> bool:
        return bool(self.k < FINITE_VARIANCE_K and (self.weights * self.leverage).max() * self.logs.size < _DOMINANT)

    def part(self, notes: list[str]) -> Part:
        collapsed, count = self.density.whole, self.logs.size
        log_evidence = float(log_sum(self.logs)) - math.log(count)
        batches = np.exp(self.logs - log_evidence).reshape(BATCHES, -1).mean(axis=1)
        # A draw with no weight may be impossible, and takes the values of one that is not.
        values = take_points(self.values, np.where(self.weights > 1e-100, np.arange(count), np.argmax(self.weights)))
        diagnostics = {"draws": count, "ess": self.ess, "pareto_k": float(self.k)}
        tails = DrawnTails(self.density, values, self.weights, log_evidence, count, self.proposal.log_density)
        points = Draws(values, self.weights, collapsed.parameters, tails, diagnostics)
        error = float(batches.std(ddof=1)) / math.sqrt(BATCHES) + collapsed.rounding(points.heaviest)
        return Part(collapsed, points, "importance", log_evidence, error, notes)


def _joined(old: Floats, new: Floats) -> Floats:
    """Each batch of the new draws after the same batch of the old."""
    halves = (own.reshape(BATCHES, len(own) // BATCHES, *own.shape[1:]) for own in (old, new))
    return np.concatenate(list(halves), axis=1).reshape(-1, *new.shape[1:])


def _adapted(density: LogDensity, proposal: Proposal, rng: np.random.Generator) -> _Sample:
    """A first sample, from a proposal that is not worth adapting further."""
    collapsed, few = density.whole, density.space.size <= _MOST_FOR_CLUSTERS
    work = work_per_point(collapsed, density.cost / collapsed.cells) + _PER_COMPONENT * proposal.shares.size
    work += _PER_GROUP * density.groups.size if density.groups else 0
    summaries = sum(p.size * _TO_SUMMARISE[name not in collapsed.free] for name, p in collapsed.parameters.items())
    pilot = np.clip(_PILOT_WORK / work, _LEAST_PILOT, _MOST_PILOT)
    whole = np.clip(_CHEAP_WORK / (work + summaries), pilot, _MOST_CHEAP_DRAWS)
    best = sample = _Sample(density, proposal, _group_rule(density, proposal, rng), pilot, rng)
    spent, stalled = pilot * work, False
    for done in range(1, 2 * _PILOTS):
        cheap = few and spent < _ADAPTING_WORK
        settled = sample.efficiency > (_SERVICEABLE if stalled else _GOOD)
        # Once the bulk is covered, only a run of full size shows what the tails lack.
        if settled and (not cheap or (sample.logs.size >= whole and sample.covers_tails)):
            break
        rescuable = few and best.efficiency < _SERVICEABLE and spent < 2 * _ADAPTING_WORK
        if (done > 2 and best.efficiency < _HOPELESS and not cheap) or (done >= _PILOTS and not rescuable):
            break
        grow = few and done > 1 and not (settled and sample.covers_tails)
        # With draws to spare, the aim is the variances. That widens the proposal, which also suits a lattice.
        aim = sample.logs + np.log(sample.leverage) if whole > 2 * WANTED_ESS else sample.logs
        pilot *= 3 if done == _PILOTS else 1
        sample = sample.afresh(whole if settled else pilot, sample.proposal.adapted(sample.z, aim, grow))
        spent += sample.logs.size * (work + _PER_COMPONENT * sample.proposal.shares.size)
        stalled = sample.efficiency < _PROGRESS * best.efficiency
        best = max(best, sample, key=lambda own: own.efficiency)
    # A pilot that was chosen for its luck is not kept, nor one that would spoil the evenness of a far larger lattice.
    if sample.efficiency < min(best.efficiency / 2, _SERVICEABLE / 2):
        return best.afresh(whole)
    return sample.afresh(whole) if whole > 2 * sample.logs.size else sample


def _group_rule(density: LogDensity, proposal: Proposal, rng: np.random.Generator) -> GroupRule:
    """The cheapest that adds little to the scatter of the weights, judged by estimating some of them twice."""
    if density.groups:
        z = proposal.transform(rng.random((60, density.space.size + 2)))
        costly = density.cost >= _COSTLY
        for rule in _RULES[(1 if costly else 2) - density.groups.concave * costly : -1]:
            first, second = (density.evaluate(z, density.space.non_centred, rng, rule)[0] for _ in range(2))
            with np.errstate(invalid="ignore"):
                gaps = np.nan_to_num(np.abs(first - second))
            # Without a fit, the estimate can be good near the mode and useless in the tails.
            if np.quantile(gaps, 0.8) < (0.5 if costly else 0.2) and (rule.iterations or gaps.max() < 2):
                return rule
    return _RULES[-1]
