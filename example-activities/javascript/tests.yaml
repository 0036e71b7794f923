- name: takes the mean
  inputs:
    readings: [{ place: weir, level: 1 }, { place: weir, level: 2 }]
  output: "weir: 2 readings, mean 1.50 m"
