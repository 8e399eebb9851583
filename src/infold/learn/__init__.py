"""Finds what wasted an agent's tokens in past conversations, and writes the rules that stop it.

steps, signature   each call and what came of it, in a form that can be compared
loops, mistakes    the waste in one conversation; `causes` and `fixes` say why a call failed and what worked
waste              what that cost
lessons            findings merged across conversations, and whether applied rules held
quoting            the only way by which text from a transcript gets into a rule
block, wording     the instruction file, and the optional model
"""
