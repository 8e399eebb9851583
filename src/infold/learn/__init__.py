"""Finds what wasted an agent's tokens in past conversations, and writes the rules that stop it.

steps, signature            each call and what came of it, in a form that can be compared
finding                     one piece of waste, and the rule against it
loops, polling, refetching  waste from repeating a call
mistakes, floods, habits    other waste; `causes` and `fixes` say why a call failed and what worked
waste                       what it all cost
lessons                     findings merged across conversations, and whether applied rules held
worth, audience             whether a lesson is worth a rule, and for which agent
quoting                     the only way by which text from a transcript gets into a rule
block, wording              the instruction file, and the optional model
run, report                 one run of the command, and what it prints
"""
