"""Trials: the same tasks run by a live agent in several ways, to compare success and cost.

suite, arms, schedule     what is run, in which ways, and in what order
runner, attempt           one run after another, each in a fresh copy. The caller says how an agent is started
workspace, processes      a task's files and commands
meter, tagging, seen      what passes between a run and its provider
journal, budget           what has been run and spent, so that a trial can be resumed
results                   where results are kept, and how they are purged
halting                   what stops a trial
intervals, verdict        the statistics
report, terminal, pages   the figures, and how they are shown
starter                   the tasks that come with infold
next_steps                the cheaper trial on past conversations, in which no tool is run
"""
