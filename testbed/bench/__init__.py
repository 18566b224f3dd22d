"""Measurements that compare detectors within one run, and judge them against stated targets."""
