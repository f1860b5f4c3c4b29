"""Tables in files: delimited text, spreadsheets, JSON, Parquet, and those of SPSS, Stata and SAS."""
