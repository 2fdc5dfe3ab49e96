import pytest

from taskplane.agents.answers import InvalidAnswer, parse_answer, trailing_json
from taskplane.core.models.reviews import Verdict

pytestmark = pytest.mark.quick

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
    assert parse_answer(Verdict, trailing_json(message)).verdict == "APPROVE"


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
    with pytest.raises(InvalidAnswer):
        parse_answer(Verdict, trailing_json(message))


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ('"Not approved"', "the answer did not fit the schema"),
        ('{"verdict": "APPROVE WITH NITS"}', "verdict did not fit the schema"),
    ],
)
def test_the_complaint_names_the_part_of_an_answer_that_does_not_fit(answer, complaint):
    with pytest.raises(InvalidAnswer, match=complaint):
        parse_answer(Verdict, answer)
