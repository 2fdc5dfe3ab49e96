"""Times as people type them."""

from datetime import datetime

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import seeded, soup

from taskplane.cli.time_parsing import next_moment

pytestmark = pytest.mark.quick

NOW = round(datetime(2030, 1, 15, 12).timestamp() * 1000)
DAY = 24 * 3600 * 1000


@seeded()
@given(st.times(), st.sampled_from(["{:%H:%M}", " {:%H:%M}:00 ", "{:%I:%M}{half}", "{:%I:%M}\xa0{half}."]))
def test_a_time_of_day_is_the_next_such_moment(time, form):
    moment = next_moment(form.format(time, half="AM" if time.hour < 12 else "p.m"), NOW)

    assert NOW < moment <= NOW + DAY
    assert f"{datetime.fromtimestamp(moment / 1000):%H:%M}" == f"{time:%H:%M}"


@seeded(200)
@given(soup("7", "07:00", "24", ":60", "pm", "z", "+02", "9999-12-31 ", "0001-01-01t", "noon", most=4))
def test_any_text_is_refused_or_is_a_later_moment(text):
    try:
        assert next_moment(text, NOW) > NOW
    except typer.BadParameter as error:
        assert "is not a time" in str(error) or "has passed" in str(error)
