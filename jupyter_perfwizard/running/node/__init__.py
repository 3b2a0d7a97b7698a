"""
What runs beside the measured program, on a laptop and on a compute node alike.

These files are copied into each campaign's folder and into exported scripts. So they import only
the standard library and one another, and keep to the syntax of Python 3.7.
"""
