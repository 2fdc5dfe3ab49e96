from chaos.campaign import campaign


def test_random_kills_lose_and_redo_nothing(tmp_path):
    *_, tally = campaign(tmp_path.resolve(), seed=1, kills=15, tasks=4)
    assert not tally.violations
    assert tally.kills.total() >= 15
