import unittest

from tests import get


class OrdersTest(unittest.TestCase):
    def test_an_order_names_its_item(self):
        self.assertEqual(get("/orders/7")[1]["item"], "Kettle")
