"""The paper's statements: what each says, what is measured, and the tolerance fixed beforehand.

Each module of `statements` is one page of the report, and is found without being listed.
"""
