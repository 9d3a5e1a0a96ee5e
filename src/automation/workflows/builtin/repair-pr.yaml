id: repair-pr
name: Repair a pull request
description: An agent resolves a pull request's conflicts or failed checks, and a person publishes that.

trigger:
  on: pr.event
  priority: -100
  conditions:
    - {field: pr.issue_kind, operator: in, value: "conflict, ci_failure"}

steps:
  - id: reopen
    type: set_status
    config: {status: in-progress}
    next: [{goto: sync}]

  - id: sync
    type: sync
    next:
      - {when: {field: vars.step.sync.status, operator: equals, value: failed}, goto: repair}
      - {when: {field: pr.issue_kind, operator: equals, value: conflict}, goto: check}
      - goto: repair

  - id: repair
    type: run_agent
    config:
      role: pr-fix
      mode: headless
      needs_worktree: true
      instructions: >-
        You are repairing an open pull request. Change no more than the repair needs, test it and
        commit it. Do not push: a person publishes the result.
      prompt: |
        # Repair pull request {{ task.pr_number }}: {{ task.title }}

        {{ getvar("step.sync.output") }}
        {% if getvar("pr.failures") %}
        These checks fail at the forge. Reproduce each failure here, and fix its cause.

        {{ getvar("pr.failures") }}
        {% endif %}
    next:
      - when: {field: vars.step.repair.status, operator: equals, value: failed}
      - goto: check

  - id: check
    type: review
    config: {reviewers: [checks]}
    next: [{goto: decide}]

  - id: decide
    type: wait_human
    config:
      status: in-review
      status_reason: >-
        its pull request was repaired{% if prev.status == "failed" %}, but the checks fail{% endif %}
      human_actions: [pr, reject]
    next:
      - {when: {field: vars.human_action, operator: equals, value: pr}, goto: pr}
      - goto: give_up

  - id: pr
    type: pr

  - id: give_up
    type: set_status
    config: {status: human-required, status_reason: the repair of its pull request was rejected}
