# What measured.yaml does not say.
- only_by_name: true # Its gaps are no hazard for the accelerators, which `inspect` warns of by default.
