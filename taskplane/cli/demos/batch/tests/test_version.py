import unittest

import textstats


class Version(unittest.TestCase):
    def test_has_two_numbers(self):
        self.assertRegex(textstats.VERSION, r"^\d+\.\d+$")
