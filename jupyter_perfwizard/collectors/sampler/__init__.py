"""
What runs beside each rank under the `sample` collector.

It imports only the standard library, since every rank of a job loads it at once.
"""
