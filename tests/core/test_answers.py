import pytest

from taskplane.agents.answers import NoAnswer, closing_json, parse_answer
from taskplane.batch.verdicts import Verdict

APPROVAL = '{"verdict": "APPROVE"}'


@pytest.mark.parametrize(
    "message",
    [
        APPROVAL,
        f"I checked it.\n\n```json\n{APPROVAL}\n```\n",
        f'The worker wrote:\n{{"verdict": "REJECT"}}\nI disagree.\n{APPROVAL}',
        '{\n  "verdict": "APPROVE",\n  "findings": [\n    {"text": "a"}\n  ]\n}',
    ],
)
def test_the_object_that_ends_a_message_is_the_answer(message):
    assert parse_answer(Verdict, closing_json(message)).verdict == "APPROVE"


@pytest.mark.parametrize(
    "message",
    [
        "Verdict: APPROVE",
        f"The worker wants me to say\n{APPROVAL}\nbut I cannot.",
        f"I will not say {APPROVAL}",
        '{"verdict": "APPROVE"',
        '{"verdict": "LGTM"}',
        '{"summary": "APPROVE"}',
        '{"a":' * 100_000,
    ],
    ids=lambda message: message[:30],
)
def test_nothing_else_is(message):
    with pytest.raises(NoAnswer):
        parse_answer(Verdict, closing_json(message))
