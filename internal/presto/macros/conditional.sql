OVERLOAD if(condition, value) AS CASE WHEN condition THEN value END;
