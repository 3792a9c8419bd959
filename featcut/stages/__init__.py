"""The five stages: each a function from a Study and a Selection to a Verdict, with no I/O."""
