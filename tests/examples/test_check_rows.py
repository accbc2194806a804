"""The checker of published rows must notice every way of getting one wrong."""

import unittest

from check_rows import missing_rows

ROW = "8 0.3810 42"


class CheckRows(unittest.TestCase):
    def test_labels_and_other_columns_may_come_between(self) -> None:
        self.assertEqual(missing_rows(ROW, "title\nnon-blocking-8 | 21 | 0.3810x, 42%.\n"), [])

    def test_a_wrong_row_is_missing(self) -> None:
        for output in (
            "",
            "8 0.3811 42",
            "8 0.381 42",
            "8 0.38100 42",
            "18 0.3810 42",
            "8 -0.3810 42",
            "8 0.3810 42.5",
            "0.3810 8 42",
            "8 0.3810\n42",
        ):
            with self.subTest(output):
                self.assertEqual(missing_rows(ROW, output), [ROW])

    def test_a_repeated_number_must_be_repeated(self) -> None:
        self.assertEqual(missing_rows("1 200 200", "1 200"), ["1 200 200"])

    def test_no_rows_is_an_error(self) -> None:
        self.assertRaises(ValueError, missing_rows, "\n", ROW)


if __name__ == "__main__":
    unittest.main()
