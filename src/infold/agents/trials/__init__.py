"""The side of `infold eval` that starts things: the agent, its arm's proxy, and the tap where usage is read.

agent -> the arm's proxy, if it has one -> tap -> provider
"""
