"""Cleans a list of n made-up customers: python customers.py 1000 [pairs|set]

"pairs" finds duplicates by comparing each customer with all that were kept before.
"""

import hashlib
import sys


def load(n):
    """A tenth of the addresses come twice."""
    return [f" Customer.{i % (n - n // 10)}@Example.org " for i in range(n)]


def anonymize(address):
    return hashlib.pbkdf2_hmac("sha256", address.strip().lower().encode(), b"salt", 1000)


def same(a, b):
    return a == b


def deduplicate(customers, method):
    if method == "set":
        return list(dict.fromkeys(customers))
    kept = []
    for customer in customers:
        for other in kept:
            if same(customer, other):
                break
        else:
            kept.append(customer)
    return kept


def clean(n, method="pairs"):
    return deduplicate([anonymize(address) for address in load(n)], method)


if __name__ == "__main__":
    print(len(clean(int(sys.argv[1]), *sys.argv[2:])), "customers")
