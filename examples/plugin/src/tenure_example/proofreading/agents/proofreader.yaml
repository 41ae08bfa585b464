charter: Finds faults of spelling, grammar and house style in a text.
tools: [read_file, load_skill, reading_time]
checks:
  - plugin: no-shouting
