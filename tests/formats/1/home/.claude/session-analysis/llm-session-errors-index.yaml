title: Append-Only Index of LLM Session Errors
batches:
  - date: 2026-12-25
    ide: claude
    source: "/home/dev/.claude/projects"
    sample: "went idle"
    seed: null
    taxonomy: "debriefd analyze --help"
    sessions:
      - id: "/home/dev/.claude/projects/-srv-shop/kept.jsonl"
        ide: claude
        size: 8808
        context: "Fix the cart total"
        errors:
          - type: excessive-reading
            signal: "read `shop/cart.py` again and again, unchanged (D-RED-01)"
            position: "line 7, offset 2505, 28%, session size 8808"
            evidence: proven
        # debriefd 9481a7d17279 2af4942a396d
    patterns: []
