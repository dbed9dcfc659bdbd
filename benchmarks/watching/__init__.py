"""Alarms on failed grasps and on faults spliced into real footage, beside two simple rivals."""
