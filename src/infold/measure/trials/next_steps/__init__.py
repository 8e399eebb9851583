"""A trial on past conversations, in which no tool is run.

At each of some points, a live model is asked three times for its next step: twice with the full history, and once with
infold's. How often the two full histories agree is the yardstick for how often infold's does.

points      chooses the points, and plays each conversation through the engine up to them
steps       what a step is, and when two agree
asking      gets one step from the model, answering its unfolds
runner      asks at every point, within the budget
report      the figures, and how they are shown
"""
