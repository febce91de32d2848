title: Append-Only Index of LLM Session Errors
batches:
  - date: 2026-12-31
    ide: claude
    source: "/tmp/debriefd-capture/.claude/projects"
    sample: "went idle"
    seed: null
    taxonomy: "debriefd analyze --help"
    sessions:
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/gone-1.jsonl"
        ide: claude
        size: 7374
        context: "Fix the cart total, part 0"
        errors: []
        # debriefd c64b0a17a28c
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/gone-2.jsonl"
        ide: claude
        size: 9365
        context: "Fix the cart total, part 1"
        errors: []
        # debriefd 887961b2a566
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/left-1.jsonl"
        ide: claude
        size: 7379
        context: "Fix the cart total, part 2"
        errors: []
        # debriefd c613acb845fa
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/left-2.jsonl"
        ide: claude
        size: 7364
        context: "Fix the cart total, part 3"
        errors: []
        # debriefd 47930046ef40
    patterns: []
  - date: 2026-12-31
    ide: claude
    source: "/tmp/debriefd-capture/.claude/projects"
    sample: "a fault that recurs"
    seed: null
    taxonomy: "debriefd analyze --help"
    sessions:
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/gone-1.jsonl"
        ide: claude
        size: 7374
        context: "Fix the cart total, part 0"
        errors: []
        # debriefd c64b0a17a28c 54f79ebbdcbd
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/gone-2.jsonl"
        ide: claude
        size: 9365
        context: "Fix the cart total, part 1"
        errors: []
        # debriefd 887961b2a566 54f79ebbdcbd
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/left-1.jsonl"
        ide: claude
        size: 7379
        context: "Fix the cart total, part 2"
        errors: []
        # debriefd c613acb845fa 54f79ebbdcbd
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/left-2.jsonl"
        ide: claude
        size: 7364
        context: "Fix the cart total, part 3"
        errors: []
        # debriefd 47930046ef40 54f79ebbdcbd
      - id: "/tmp/debriefd-capture/.claude/projects/-srv-shop/noted-1.jsonl"
        ide: claude
        size: 7387
        context: "Fix the cart total, part 4"
        errors: []
        # debriefd bc7d69c6c9f3 54f79ebbdcbd
    patterns:
      - pattern: "In shop, `python` is not on the PATH; `python3` works"
        sessions: [1, 2, 3, 4, 5]
