name: curve
_target_: curve.Curve
skill: 0.5
fault: none
