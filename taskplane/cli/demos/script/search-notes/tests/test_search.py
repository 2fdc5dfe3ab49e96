import unittest

from notes.search import find


class Search(unittest.TestCase):
    def test_case_does_not_matter(self):
        self.assertEqual(find({"b": "Milk", "a": "more milk", "c": "tea"}, "MILK"), ["a", "b"])
