"""Accounts, how they sign in, what they may do, and what they share."""
