description: Every dtype (a column) to every other (a row)
ops: "to.*"
dtypes: all
