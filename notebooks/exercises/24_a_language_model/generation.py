"""The build: the learner's loop, on a model whose every token is known in advance."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tensortrail.draw.timeline import Timeline
from tensortrail.exercises import Mistake, Stage, same

from ..kit import devices
from .trials import SIM, outcomes

VOCABULARY, END = 50, 2


@dataclass(frozen=True)
class Talk:
    messages: list[list[int]]
    ends: tuple[int, ...] = ()  # the places in the conversation where the model says END
    most: int = 4
    chunk: int = 100
    context: int = 40
    where: str = "cpu"

    def __str__(self) -> str:
        said = ", and then ".join(map(str, self.messages))
        return f"For {said}, with most {self.most}, chunk {self.chunk} and context {self.context}"

    def token_at(self, place: int) -> int:
        return END if place in self.ends else 3 + place * 7 % (VOCABULARY - 3)

    def arguments(self) -> tuple[Any, ...]:
        scores = torch.ones(self.context + 1, VOCABULARY)
        for place, row in enumerate(scores):
            row[self.token_at(place)] = 0
        return self.where, scores, END, self.most, self.chunk, *map(tuple, self.messages)

    def wanted(self) -> tuple[list[int], list[int]]:
        """The whole conversation, and the places of the model's own tokens in it."""
        tokens, places = list[int](), []
        for message in self.messages:
            tokens += message
            for place in range(len(tokens), min(len(tokens) + self.most, self.context)):
                places.append(place)
                tokens.append(self.token_at(place))
                if tokens[-1] == END:
                    break
        return tokens, places


def has_the_tokens(talk: Talk, tokens: torch.Tensor, *_: Any) -> None:
    if tokens.tolist() != (wanted := talk.wanted()[0]):
        raise Mistake(
            f"{talk}, `tokens` should end up as {wanted}. It is {tokens.tolist()}. "
            f"The end token is {END}."
        )


def reads_each_once(talk: Talk, tokens: torch.Tensor, reads: Any, *_: Any) -> None:
    given = [ids.tolist() for ids in reads]
    if sum(given, []) != tokens.tolist()[:-1]:
        raise Mistake(
            f"{talk}, the model should read each token once, in order, except for the last: "
            f"{tokens.tolist()[:-1]}. It read {given}."
        )
    if max(map(len, given)) > talk.chunk:
        raise Mistake(f"{talk}, one call of read got more than a chunk: {given}.")
    if len(given[0]) < min(len(talk.messages[0]), talk.chunk):
        raise Mistake(f"{talk}, the prompt should go in whole chunks. It went as {given}.")


def streams(talk: Talk, tokens: torch.Tensor, _: Any, emitted: Any, read_by_then: Any, *__: Any):
    places = [place for place in talk.wanted()[1] if tokens[place] != END]
    same(emitted.tolist(), tokens[places].tolist(), f"{talk}, the list of what emit got")
    if read_by_then.tolist() != places:
        raise Mistake(f"{talk}, a token was shown late. Call emit before the next read.")


def waits_seldom(talk: Talk, *result: Any) -> None:
    waits = sum(span.name == "wait" for span in devices.timeline(result[-1]))
    made = len(talk.wanted()[1])
    if waits > made + 1:
        raise Mistake(
            f"{talk}, the host waited {waits} times for {made} new tokens. It waits in each "
            "item(), and in each upload. Is a token sent to a device that already has it?"
        )


def trying(judge: Callable[..., None], *talks: Talk) -> Callable[[Path], None]:
    def use(header: Path) -> None:
        found = outcomes(header, "generate", [talk.arguments() for talk in talks])
        for talk, outcome in zip(talks, found, strict=True):
            result = outcome.result(f"{talk}:")
            has_the_tokens(talk, *result)
            judge(talk, *result)

    return use


def rejects_bad_input(header: Path) -> None:
    bad = {
        "an empty conversation": Talk([[]]),
        "a prompt that fills the context": Talk([[5] * 6], context=6),
        "a prompt that is longer than the context": Talk([[5] * 9], context=6, chunk=2),
        "a second message that does not fit": Talk([[5], [6, 6]], context=7),
        f"the id {VOCABULARY}, in a vocabulary of that size": Talk([[5, VOCABULARY]], chunk=1),
        "the id -1": Talk([[-1, 5]]),
    }
    cases = {what: talk.arguments() for what, talk in bad.items()}
    cases["a conversation that the model has read whole"] = (*Talk([[5]]).arguments(), None)
    for what, outcome in zip(cases, outcomes(header, "generate", cases.values()), strict=True):
        outcome.require_refusal(what)


ON_SIM = Talk([[5, 6, 7, 8, 9]], chunk=2, where=SIM)
TWO_TURNS = [Talk([[5, 6], [7, 8, 9]], ends=(4,), chunk=2), Talk([[5], []], most=2)]
STAGES = [
    Stage(
        "tokens",
        use=trying(
            has_the_tokens,
            Talk([[5]], most=1),
            Talk([[0, VOCABULARY - 1, 7]]),
            Talk([[5, 6]], ends=(4,)),
            Talk([[5, END]], ends=(2,)),
            Talk([[5, 6, 7]], context=5),
            Talk([[5, 6, 7]], context=4),
            Talk([[5]], most=0),
        ),
    ),
    Stage(
        "reading",
        use=trying(
            reads_each_once, Talk([[5, 6, 7]]), Talk([[*range(5, 12)]], chunk=3), *TWO_TURNS
        ),
    ),
    Stage("streaming", use=trying(streams, Talk([[5, 6]]), *TWO_TURNS)),
    Stage("bad input", use=rejects_bad_input),
    Stage("the device", use=trying(waits_seldom, ON_SIM)),
]


def timeline_on_sim(header: Path) -> Timeline:
    [outcome] = outcomes(header, "generate", [ON_SIM.arguments()])
    return devices.timeline(outcome.result("")[-1])
