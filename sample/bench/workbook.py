"""Usage: workbook.py write WORKBOOK CSV, or workbook.py read WORKBOOK ROW_COUNT."""

import csv
import sys

INTEGER_COLUMNS = {"year_opened", "annual_sales", "employees"}


def write_workbook(workbook_path: str, csv_path: str) -> None:
    """Converts the CSV file. XlsxWriter stores shared strings, as Excel does; openpyxl stores inline ones."""
    import xlsxwriter

    with xlsxwriter.Workbook(workbook_path) as workbook, open(csv_path, encoding="utf-8", newline="") as csv_file:
        sheet, rows = workbook.add_worksheet("Stores"), csv.reader(csv_file)
        header = next(rows)
        sheet.write_row(0, 0, header)
        for row_index, row in enumerate(rows, 1):
            sheet.write_row(row_index, 0, [int(cell) if cell and name in INTEGER_COLUMNS else cell for name, cell in zip(header, row)])


def read_workbook(workbook_path: str, expected_row_count: str) -> None:
    """Reads every value in openpyxl's fastest mode."""
    import openpyxl

    sheet = openpyxl.load_workbook(workbook_path, read_only=True, data_only=True).active
    row_count = sum(1 for _ in sheet.iter_rows(min_row=2, values_only=True))
    if row_count != int(expected_row_count):
        sys.exit(f"read {row_count} rows, expected {expected_row_count}")


{"write": write_workbook, "read": read_workbook}[sys.argv[1]](*sys.argv[2:])
