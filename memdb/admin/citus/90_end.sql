
do 'begin perform memdb.distribute_schema(); end';
