id: implement
name: Implement, check and review
description: An agent does the task, checks and a second agent judge it, and a person lands it.

trigger:
  on: task.status_changed
  priority: -100
  conditions:
    - {field: task.status, operator: equals, value: in-progress}
    - {field: task.agent_mode, operator: equals, value: headless}
    - {field: task.task_type, operator: in, value: "normal, debug"}

steps:
  - id: implement
    type: run_agent
    config:
      role: implementation
      needs_worktree: true
      instructions: >-
        You are doing one task from a board, on a branch of your own. Read what is there first, since
        an earlier attempt may have begun it. Test your work and commit it. Do not push or merge: it
        will be reviewed, and a person decides whether it lands.
        {% if task.task_type == "debug" %}Reproduce the fault before you change anything.{% endif %}
      prompt: |
        # {{ task.title }}

        {{ task.body }}
        {% if task.plan %}
        ## Plan

        {{ task.plan }}
        {% endif %}
    next:
      - when: {field: vars.step.implement.status, operator: equals, value: failed}
      - goto: check

  - id: check
    type: review
    config: {reviewers: [checks]}
    next:
      - when: {field: vars.step.check.verdict, operator: equals, value: failed}
        goto: rounds
      - when: {field: task.tags, operator: contains, value: noreview}
        goto: decide
      - goto: review

  - id: review
    type: review
    config: {reviewers: [agent]}
    next:
      - when: {field: vars.step.review.verdict, operator: equals, value: failed}
        goto: rounds
      - goto: decide

  - id: rounds
    type: condition
    next:
      - when: {field: vars.step.fix.runs, operator: equals, value: "2"}
        goto: decide
      - goto: fix

  - id: fix
    type: run_agent
    config:
      role: fix-review
      reuse_agent: true
      prompt: |
        Your change did not pass review. Fix what is described below, test it and commit it.

        {{ task.code_review }}
    next:
      - when: {field: vars.step.fix.status, operator: equals, value: failed}
      - goto: check

  - id: decide
    type: wait_human
    config:
      status: in-review
      status_reason: >-
        {% if prev.step_id in ["merge", "pr"] %}{{ prev.output }}
        {% elif task.code_review and not task.reviewed %}the reviewers have not passed it{% endif %}
      human_actions: [merge, pr, revise, cancel]
    next:
      - {when: {field: vars.human_action, operator: equals, value: merge}, goto: merge}
      - {when: {field: vars.human_action, operator: equals, value: pr}, goto: pr}
      - {when: {field: vars.human_action, operator: equals, value: revise}, goto: reopen}
      - goto: cancel

  - id: reopen
    type: set_status
    config: {status: in-progress}
    next: [{goto: revise}]

  - id: revise
    type: run_agent
    config:
      role: fix-review
      reuse_agent: true
      instructions: A person has read your change. Do what they ask, test it and commit it.
      prompt: '{{ getvar("human.note") or "Look over your change again, and finish what is missing." }}'
    next:
      - when: {field: vars.step.revise.status, operator: equals, value: failed}
      - goto: check

  - id: merge
    type: merge
    next:
      - {when: {field: vars.step.merge.status, operator: equals, value: failed}, goto: decide}
      - goto: ""

  - id: pr
    type: pr
    next:
      - {when: {field: vars.step.pr.status, operator: equals, value: failed}, goto: decide}
      - goto: close_issue

  - id: close_issue
    type: ensure_pr_closes_issue

  - id: cancel
    type: set_status
    config: {status: cancelled}
