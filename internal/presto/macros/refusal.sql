-- This is sqltree.Unless with a message that can be computed. A quote would end the message.
-- The optimizer raises it where the condition is constant, even in a branch that is never taken.
MACRO _unless(refused, message, value) AS
  CASE WHEN CASE WHEN refused THEN ('refused: ' || replace(message, '''', '"'))::BOOLEAN ELSE true END THEN value END;
