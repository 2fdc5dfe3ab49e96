import json
import unittest
from pathlib import Path

from tests import get


def example(name):
    return json.loads(Path(__file__).parents[1].joinpath("contracts", f"{name}.example.json").read_text())


class ContractTest(unittest.TestCase):
    def test_each_order_is_its_example(self):
        for expected in map(example, ["order", "order.unshipped"]):
            self.assertEqual(get(f"/orders/{expected['id']}"), (200, expected))

    def test_an_unknown_order_is_the_example_of_an_error(self):
        self.assertEqual(get("/orders/0"), (404, example("order.error")))
