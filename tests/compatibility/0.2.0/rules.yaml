version: 1
rules:
  - name: big-refund
    tool: refund
    when: [amount > 500]
    advice: Ask a manager first.
    policy: block
