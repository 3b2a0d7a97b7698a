"""Tables as people save them: text, workbooks, Parquet and DataFrames."""
