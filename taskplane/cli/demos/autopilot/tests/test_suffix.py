import unittest

import notes


class Suffix(unittest.TestCase):
    def test_notes_are_text_files(self):
        self.assertEqual(notes.SUFFIX, ".txt")
