# conda env create -f environment.yml, from the top of the checkout.
# Results do not depend on these versions. constraints.txt has those that the tests pass with.
name: mctslab
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      # ale-py must come from pip: conda-forge's build has no ROMs.
      - --editable .[docs,lab,peers,test]
