# Random faults of the three classes in production's mix, a day each minute.
#
# Arrivals: 8,000 GPUs see 5 to 20 flaps a day. This is 12 a day, shortened 1,440 times.
# Shares: flaps are 85% self-healing and 15% disruptive. At 0.68% a year, 8,000 links add
# 0.15 hard failures a day, or 1.2% of all faults.
# Lengths are an assumption, as no public record has them, and follow from stall_limit. At 3 s,
# self-healing flaps last 30 to 900 ms (about 5 times shorter than real ones), and disruptive
# flaps 3.6 to 9 s (about 340 times shorter than 20 to 50 minutes).
- kind: random
  rate: 12/min
  links: access
  mix: {self-healing: 0.84, disruptive: 0.148, hard: 0.012}
