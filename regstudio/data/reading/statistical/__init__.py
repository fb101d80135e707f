"""Read SPSS and Stata files with pyreadstat.

ReadStat can crash on a damaged file and holds the interpreter lock, so it runs in a child process.
"""
