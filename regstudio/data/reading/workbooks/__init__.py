"""Excel and OpenDocument workbooks.

    excel (with xlsx, xlsb, xls) or ods → Sheet → selection → text_columns

python-calamine reads Excel's values, merged ranges and sheet types. It does not expose number
formats, hidden rows or formulas, and it allocates a sheet's bounding rectangle, which aborts the
process when that is too large. One module per file format reads those attributes beforehand.
"""
