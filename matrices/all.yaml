description: Every operator, in the common dtypes
ops: "*"
dtypes: common
