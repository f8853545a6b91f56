"""Turns the findings into sentences, for both the terminal and the browser."""

from moorage.core.explain.findings import Findings, InputOutcome, Pair, Winner
from moorage.engine.placement.explanation import reordering
from moorage.model.decision import Ordering
from moorage.model.domain import Domain
from moorage.model.text import count_text


def reasons(findings: Findings, words: Domain) -> list[str]:
    texts = []
    if findings.winner:
        texts.append(_winner(findings.winner, words))
    if findings.reordered_by:
        texts.append(reordering(Ordering(findings.reordered_by), words))
    if findings.reordered_by in {None, Ordering.LIMIT}:
        texts += (_pair(pair, words) for pair in findings.pairs)
    if findings.input:
        texts.append(_input(findings.input))
    texts += _critical(findings, words.place)
    if findings.negligible:
        texts.append(f"Of next to no effect among the best: {', '.join(findings.negligible)}.")
    return texts


def _winner(winner: Winner, words: Domain) -> str:
    text = f"{winner.host} scored {winner.score:.3f}"
    among = count_text(winner.evaluated, words.place)
    if winner.gap is None:
        return f"{text} and was the only one left of {among}."
    return f"{text}, with {among} evaluated. Certainty is {winner.certainty}."


def _pair(pair: Pair, words: Domain) -> str:
    if pair.gap < 0:
        return f"{pair.behind} outscores {pair.ahead}, but is a last resort."
    if pair.gap == 0:
        text = f"{pair.ahead} ties with {pair.behind}, and comes first by name"
    elif pair.margin is None:
        text = f"{pair.ahead} narrowly leads {pair.behind}, by {pair.gap:.3g}"
    else:
        weights = f"{words.caller}'s own weights give"
        through = weights if pair.reason == "base" else f"{pair.reason} gives"
        text = f"{pair.ahead} leads {pair.behind} by {pair.gap:.3g}: {through} {pair.margin:+.3f}"
    if pair.opposed:
        text += f"; {pair.opposed} pulls the other way, by {-(pair.opposed_margin or 0):.3f}"
    return f"{text}."


def _input(outcome: InputOutcome) -> str:
    if outcome.fate == "confirmed":
        return f"The caller's weights put no host above {outcome.favourite}, so they are confirmed."
    became = f"dropped to rank {outcome.rank:,}" if outcome.rank else "was ruled out"
    text = f"The caller's best weight was for {outcome.favourite}, which {became}."
    if outcome.winners_input_rank:
        text += f" The winner had rank {outcome.winners_input_rank:,} there."
    return text


def _critical(findings: Findings, place: str) -> list[str]:
    if findings.winner:
        return [
            f"{one.winner} passes {one.step}, but would come first if the hosts that this filter "
            "removes were ranked too."
            if one.step in findings.indirect
            else f"Without {one.step}, {one.winner} would win."
            for one in findings.critical
        ] or ["Leaving out any one step would not change the winner."]
    return [
        f"Nothing but {stage.step} stands in the way of {count_text(stage.alone, place)}."
        for stage in findings.funnel
        if stage.alone
    ] or [f"Leaving out any one filter would still leave no {place}."]
