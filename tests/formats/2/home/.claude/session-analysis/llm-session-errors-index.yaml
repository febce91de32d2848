title: Append-Only Index of LLM Session Errors
batches:
  - date: 2026-12-29
    ide: opencode
    source: "/tmp/debriefd-capture/.local/share/opencode"
    sample: "went idle"
    seed: null
    taxonomy: "debriefd analyze --help"
    sessions:
      - id: "/tmp/debriefd-capture/.local/share/opencode/opencode.db#ses_deleted"
        ide: opencode
        size: 839
        context: "Run the tests"
        errors: []
        # debriefd 6a586b26527a
      - id: "/tmp/debriefd-capture/.local/share/opencode/opencode.db#ses_left"
        ide: opencode
        size: 839
        context: "Run the tests"
        errors: []
        # debriefd e52a045c8f2c
    patterns: []
  - date: 2026-12-29
    ide: codex
    source: "/tmp/debriefd-capture/.codex"
    sample: "went idle"
    seed: null
    taxonomy: "debriefd analyze --help"
    sessions:
      - id: "/tmp/debriefd-capture/.codex/sessions/2026/07/10/rollout-2026-07-10T14-00-00-019f4c53-fb00-7000-8000-00000000c0de.jsonl"
        ide: codex
        size: 4093
        context: "Install the linter"
        errors: []
        # debriefd 4f3e8e3bc1f0
      - id: "/tmp/debriefd-capture/.codex/sessions/2026/07/10/rollout-2026-07-10T15-00-00-019f4c8a-e980-7000-8000-00000000c0de.jsonl"
        ide: codex
        size: 4093
        context: "Install the linter"
        errors: []
        # debriefd 4f209c508387
    patterns: []
  - date: 2026-12-29
    ide: claude
    source: "/tmp/debriefd-capture/.claude/projects"
    sample: "went idle"
    seed: null
    taxonomy: "debriefd analyze --help"
    sessions:
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/alive.jsonl"
        ide: claude
        size: 13034
        context: "Fix the cart total"
        errors:
          - type: excessive-reading
            signal: "read `shop/cart.py` again and again, unchanged (D-RED-01)"
            position: "line 9, offset 3157, 24%, session size 13034"
            evidence: proven
        # debriefd 7dc6ca6add17 3c23a56f5349
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/forgotten.jsonl"
        ide: claude
        size: 1364
        context: "Plan the party"
        errors: []
        # debriefd f72fe8021835
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/kept.jsonl"
        ide: claude
        size: 13001
        context: "Fix the cart total"
        errors:
          - type: excessive-reading
            signal: "read `shop/cart.py` again and again, unchanged (D-RED-01)"
            position: "line 9, offset 3149, 24%, session size 13001"
            evidence: proven
        # debriefd 9481a7d17279 7c8ff58f0637
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/fork.jsonl"
        ide: claude
        size: 13645
        context: "Fix the cart total"
        errors: []
        # debriefd 245b72b57fb2
    patterns:
      - pattern: "excessive-reading: the agent reads `shop/cart.py` over and over, or page by page"
        sessions: [1, 3]
