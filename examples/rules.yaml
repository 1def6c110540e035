# The rule of redraft.yaml as named rules. They are model-written.
large and unverified: amount > 500 and not verified
many attempts: attempts >= 4
