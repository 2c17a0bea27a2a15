# Posts in English and Roman Urdu, with spans (Salman et al., 2023).
name: codeswitched
train: [codeswitched]
