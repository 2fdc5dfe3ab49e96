import tempfile
import unittest

from notes.store import load_all, save


class Store(unittest.TestCase):
    def test_a_later_note_replaces_one_of_its_name(self):
        with tempfile.TemporaryDirectory() as folder:
            save(folder, "shop", "milk")
            save(folder, "shop", "bread")
            self.assertEqual(load_all(folder), {"shop": "bread"})
