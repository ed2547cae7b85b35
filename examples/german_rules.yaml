# What an applicant can change about a loan. The other columns are frozen.
version: 1
actionable:
  amount:
    label: the loan
    unit: DM
    direction: down
    min: 0.5 * amount # less than half is no longer the loan that was asked for
    step: 50
    relative_noise: 0.25 # people cut back by more or less than they meant to
    scale: 1000
  months:
    label: the term
    unit: months
    min: 6
    max: 60
    grid: 6
    noise: 0 # it is in the contract
    scale: 12
  checking:
    label: the current account
    order: [A11, A12, A13]
    labels: {A11: overdrawn, A12: under 200 DM, A13: 200 DM or more}
  savings:
    order: [A65, A61, A62, A63, A64]
    labels:
      A65: none known
      A61: under 100 DM
      A62: 100 to 500 DM
      A63: 500 to 1,000 DM
      A64: 1,000 DM or more
  guarantor:
    label: the backing
    levels: [A102, A103]
    labels: {A101: none, A102: a co-applicant, A103: a guarantor}
    cost: 2
derived:
  instalment: amount / months
constraints:
  - months <= amount / 50 # nobody lends 500 DM over three years
describe:
  instalment: {label: the monthly instalment, unit: DM}
