# The pool simulator.
