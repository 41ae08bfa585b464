# A research service. It needs a researcher:
#   tenure agents new researcher --template researcher
#   tenure workflow add examples/research.yaml
#   tenure workflow run research --input question="Which licence does SQLite have?"
name: research
description: Researches a question, stores the findings, and sends you a summary.
inputs:
  question: {description: What to find out}
  file: {default: findings/latest.md, description: Where the findings go}
allow:
  - write_file(path:findings)
tasks:
  - id: known
    memory: {recall: "{{ inputs.question }}"}

  - id: research
    agent: researcher
    depends_on: [known]
    prompt: |
      {{ inputs.question }}

      Earlier notes, which may be out of date:
      {{ tasks.known.output }}
    schema:
      type: object
      required: [findings]
      properties:
        findings:
          type: array
          items:
            type: object
            required: [claim, source]
            properties: {claim: {type: string}, source: {type: string}}
    timeout: 20m
    retry: {attempts: 3, backoff: 30s}

  - id: store
    tool: write_file
    depends_on: [research]
    idempotent: true
    with:
      path: "{{ inputs.file }}"
      content: |
        # {{ inputs.question }}
        {% for finding in tasks.research.output.findings %}
        - {{ finding.claim }} ({{ finding.source }})
        {%- endfor %}

  - id: summary
    skill: summarise
    depends_on: [store]
    prompt: |
      In three sentences at most, answer "{{ inputs.question }}" from these findings:
      {{ tasks.research.output.findings }}

  - id: remember
    memory: {remember: "{{ inputs.question }} {{ tasks.summary.output }}"}
    depends_on: [summary]

  - id: tell
    depends_on: [summary]
    notify:
      title: "Research: {{ inputs.question }}"
      text: "{{ tasks.summary.output }} The findings are in {{ inputs.file }}."
